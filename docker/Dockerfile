# From the repository's root: docker build --file docker/Dockerfile --tag celeriac .
ARG PYTHON_VERSION=3.11

# The full image, for a dependency that has no wheel for this platform.
FROM python:${PYTHON_VERSION} AS build
ARG EXTRAS=mongodb,postgresql
RUN python -m venv /opt/celeriac
ENV PATH=/opt/celeriac/bin:$PATH
WORKDIR /source
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY src src
COPY crawler crawler
COPY settings settings
COPY tasks tasks
RUN pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:${PYTHON_VERSION}-slim
# For the private fleet, which `celeriac crawl` starts when it is given no Redis.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home celeriac \
    && install --directory --owner celeriac --mode 700 /checkpoints
COPY --from=build /opt/celeriac /opt/celeriac
ENV PATH=/opt/celeriac/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/celeriac
CMD ["celeriac", "worker"]
