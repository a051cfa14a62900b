"""What each adversary tries, as a sentence for someone who did not choose it."""

AIMS = {
    "drop": "The network loses messages.",
    "delay": "The network holds messages back for a while.",
    "duplicate": "The network delivers messages three times.",
    "reorder": "The network lets later messages overtake earlier ones.",
    "partition": "The network cuts some devices off from everyone else for a while.",
    "tamper": "The network alters encrypted messages on their way.",
    "replay": "The network records encrypted messages, and sends them again.",
    "garbage": "Devices send malformed messages, to crash the other processes.",
    "oversize": "Devices send huge or endless messages, to use up the others' memory.",
    "slow-read": "Devices keep asking and never read the answers, so that these pile up.",
    "flood": "Devices send unwanted messages without end, to keep the others busy.",
    "impersonate": "Devices ask for honest users' secrets in those users' names.",
    "sybil": "Devices forge a certificate, and try to enrol users who do not exist.",
    "fake-degree": "Devices claim to know everyone, to gain a say in how the clusters are formed.",
    "fake-edges": "Devices team up and report links that do not exist, to force false clusters.",
    "quiet-edges": "Devices team up and report false links, few enough to pass for honest.",
    "poison": "Devices send values far out of range, to spoil what is learnt.",
    "subtle-poison": "Devices send false values that stay in range, to spoil what is learnt.",
    "invalid-poison": "Devices send updates that are malformed, to spoil what is learnt.",
    "overspend": "The collector goes on questioning a user whose privacy budget is used up.",
    "re-ask": "The collector asks the same questions again, to average the noise away.",
    "both-ends": "The collector tells both ends of a friendship to report it, where only one may.",
    "small-cohort": "The collector asks the key server to open a sum of one user alone.",
    "difference": "The collector has a sum opened with and without one user, to read that user's "
    "part from the difference.",
    "difference-of-epochs": "The collector repeats an epoch without one user, to read that user's "
    "ratings from the difference.",
    "swap-key": "The collector forges the run's plan, to pose as a user's friends.",
    "lower-noise": "The collector asks the key server for less noise than users agreed to.",
    "split-model": "The collector makes all users but one upload zeros, to read that one's part "
    "from the sum.",
}
