ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_FIND_LINKS=/wheels
# The brackets make wheels/ optional. If it holds wheels, the build uses no network.
COPY pyproject.toml wheel[s] /wheels/
# Dependencies get a layer of their own, so that a change to the source rebuilds quickly.
RUN if ls /wheels/*.whl >/dev/null 2>&1; then export PIP_NO_INDEX=1; fi \
    && python3 -m venv --without-pip /opt/veilmesh \
    && python3 -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['dependencies'], sep='\n')" \
        </wheels/pyproject.toml >/requirements.txt \
    && python3 -m pip --python /opt/veilmesh/bin/python install --quiet --no-compile -r /requirements.txt \
    && find /opt/veilmesh -type d -name tests -prune -exec rm -r {} + \
    && find /opt/veilmesh -type f -regex '.*\.\(a\|c\|cpp\|h\|pxd\|pyx\)' -delete \
    && python3 -m compileall -q -j 0 /opt/veilmesh/lib

# fesog and mirec need torch, which is large. TORCH_INDEX is where to find a build without CUDA.
FROM build AS libraries
ARG TORCH=false
ARG TORCH_INDEX=
RUN if ls /wheels/*.whl >/dev/null 2>&1; then export PIP_NO_INDEX=1; fi \
    && case "$TORCH" in \
        false) ;; \
        true) python3 -c "import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)['project']['optional-dependencies']['torch'], sep='\n')" \
                </wheels/pyproject.toml >/requirements.txt \
            && python3 -m pip --python /opt/veilmesh/bin/python install --quiet \
                ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} -r /requirements.txt ;; \
        *) echo "VEILMESH_TORCH must be true or false, not '$TORCH'" >&2; exit 2 ;; \
    esac

# The compiler is for the vector kernel, and stays in this stage. Without one, gmpy2 serves.
FROM build AS project
RUN export DEBIAN_FRONTEND=noninteractive; \
    if ls /wheels/*.deb >/dev/null 2>&1; then dpkg --install /wheels/*.deb; \
    elif ! ls /wheels/*.whl >/dev/null 2>&1; then \
        headers=$(python3 -c "import sysconfig; print(sysconfig.get_path('include'))") \
        && apt-get update --quiet \
        && apt-get install --quiet --yes --no-install-recommends gcc libc6-dev \
            $(test -f "$headers/Python.h" || echo python3-dev) \
        || echo "No compiler could be installed, so the image will lack the vector kernel." >&2; \
    fi
COPY pyproject.toml README.md /source/
COPY collector /source/collector
COPY keyserver /source/keyserver
COPY peers /source/peers
COPY protocols /source/protocols
COPY sim /source/sim
RUN if ls /wheels/*.whl >/dev/null 2>&1; then export PIP_NO_INDEX=1; fi \
    && python3 -m pip --python /opt/veilmesh/bin/python install --quiet --no-deps --compile \
        --root /project /source \
    && chmod -R a+rX /project

FROM ${BASE_IMAGE}
# A new volume takes its owner and mode from the folder that it is mounted on.
RUN groupadd --gid 10001 veilmesh \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /tmp veilmesh \
    && mkdir /cluster && cd /cluster \
    && install -d -o veilmesh -g veilmesh -m 700 \
        authority operator keyserver keyserver-2 keyserver-3 keyserver-4 keyserver-5 collector peer-1 peer-2 peer-3
COPY --from=libraries /opt/veilmesh /opt/veilmesh
COPY --from=project /project/opt/veilmesh /opt/veilmesh
ENV PATH=/opt/veilmesh/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp LANG=C.UTF-8 PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
CMD ["veilmesh", "--help"]
