FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/flakeboard && /opt/flakeboard/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
# git is for `import --git`.
RUN apt-get update && apt-get install --yes --no-install-recommends git && rm -rf /var/lib/apt/lists/*
RUN useradd --system --uid 10001 --create-home --home-dir /data flakeboard
COPY --from=build /opt/flakeboard /opt/flakeboard
ENV PATH=/opt/flakeboard/bin:$PATH FLAKEBOARD_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["flakeboard", "serve", "--host", "0.0.0.0"]
