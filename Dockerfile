FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE MODEL-TERMS.md ./
COPY src src
RUN python -m venv /opt/earmark \
    && /opt/earmark/bin/pip install --no-cache-dir ".[serve,postgres,chain,video]"

FROM python:3.14-slim
COPY --from=build /opt/earmark /opt/earmark
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/earmark earmark \
    && install -d -o earmark -g earmark -m 700 /var/lib/earmark /var/backups/earmark
USER 10001
ENV PATH=/opt/earmark/bin:$PATH EARMARK_HOME=/var/lib/earmark
# The keys. Without this volume or a backup, the gallery cannot be read.
VOLUME /var/lib/earmark
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health?writes=false')"]
ENTRYPOINT ["earmark"]
CMD ["serve", "--host", "0.0.0.0"]
