FROM golang:1.26.8 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -ldflags '-s -w' -o /guestbook .

FROM scratch
COPY --from=build /guestbook /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/guestbook"]
