FROM python:3.14-slim AS build
RUN pip install --no-cache-dir uv
COPY . /source
RUN uv venv /opt/interlock && uv pip install --python /opt/interlock --compile-bytecode \
    --constraint /source/requirements.txt /source

FROM python:3.14-slim
COPY --from=build /opt/interlock /opt/interlock
RUN useradd --create-home interlock && install -d -o interlock /home/interlock/.cache
USER interlock
WORKDIR /home/interlock
ENV PATH=/opt/interlock/bin:$PATH INTERLOCK_BIND=0.0.0.0
EXPOSE 8000
ENTRYPOINT ["interlock"]
CMD ["up"]
