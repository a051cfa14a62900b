// Everything wrong with the page's layout, in words. Folded parts are opened first.
() => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  const page = document.documentElement, faults = [], lines = [];
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, words = node.data.trim().slice(0, 30);
    if (!words) continue;
    const range = document.createRange();
    range.setStart(node, node.data.search(/\S/));
    range.setEnd(node, node.data.trimEnd().length);
    const frame = node.parentElement.closest("svg, td, th, section, body").getBoundingClientRect();
    for (const box of range.getClientRects()) {
      const beyond = Math.max(
        frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (beyond > 1) faults.push(`clipped: ${words}`);
      lines.push({node, words, box});
    }
  }
  lines.sort((a, b) => a.box.top - b.box.top);
  lines.forEach((a, at) => {
    for (const b of lines.slice(at + 1)) {
      if (b.box.top > a.box.bottom - 2) break;
      const shared = Math.min(a.box.right, b.box.right) - Math.max(a.box.left, b.box.left);
      if (a.node !== b.node && shared > 1) faults.push(`overlap: ${a.words} and ${b.words}`);
    }
  });
  return faults;
}
