FROM scratch
COPY operator /
USER 65532:65532
ENTRYPOINT ["/operator"]
