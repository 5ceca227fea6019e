# Settings such as WHERRY_API_PORT are described in docs/operating.md.
.DEFAULT_GOAL := help
.PHONY: up down clean demo rotate-token rotate-storage-key help

up: ## Load the images and start the cluster; returns when it is usable
	@scripts/up

down: ## Stop the cluster and keep its data
	@docker compose down --remove-orphans

clean: ## Remove the cluster's containers, data and credentials
	@scripts/clean

demo: up ## Start the cluster, apply examples/hello.yaml and fetch it from localhost
	@scripts/demo

rotate-token: ## Replace the administrator's token; the old one stops working at once
	@docker compose run --rm --no-deps init init rotate token

rotate-storage-key: ## Replace the key that protects the stored Secrets
	@docker compose run --rm --no-deps init init rotate storage-key

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-19s %s\n", $$1, $$2}' Makefile
