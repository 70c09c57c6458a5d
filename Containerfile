# One node of Afterchat. `compose.yaml` runs two, and docs/scaling.md says how far both are checked.
ARG BASE=docker.io/library/python:3.13-slim-bookworm

FROM ${BASE} AS build
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY src /source/src
RUN python3 -m venv /opt/afterchat && /opt/afterchat/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[s3]"

FROM ${BASE}
# Volumes take their owner from these folders.
RUN useradd --create-home --uid 1000 afterchat && install -d -o afterchat -m 700 /data /keys /models
COPY --from=build /opt/afterchat /opt/afterchat
ENV PATH=/opt/afterchat/bin:$PATH AFTERCHAT_HOME=/data XDG_CACHE_HOME=/models
USER afterchat
EXPOSE 8740
ENTRYPOINT ["afterchat"]
# A sandbox needs rights that a container should not have, so workspaces go to remote runners.
CMD ["serve", "--host", "0.0.0.0", "--no-runner"]
