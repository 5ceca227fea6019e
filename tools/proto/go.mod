module wherry.dev/wherry/tools/proto

go 1.26.0
