FROM python:3.13-slim
COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements.lock '/src[notify]' \
    && rm -r /src \
    && useradd --create-home bee
COPY celeryconfig.py /etc/bee/celeryconfig.py
USER bee
WORKDIR /home/bee
ENV BEE_EMBEDDED=never
CMD ["bee", "worker"]
