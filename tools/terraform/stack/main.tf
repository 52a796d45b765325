terraform {
  required_version = ">= 1.3"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.1"
    }
  }
}

# Deploying and tearing down are two resources, so that no change or failure of a deploy can cause a teardown.

# Creating this changes nothing in AWS, and destroying it tears the stack down. It reads var.request, so Terraform
# destroys whatever the request refers to only afterwards.
resource "aws_lambda_invocation" "teardown_on_destroy" {
  function_name   = "${var.installation}-terraform"
  lifecycle_scope = "CRUD"
  input           = jsonencode({ stack = var.request.stack, id = uuid() })

  lifecycle {
    # A new function would replace it, and a refused update could be saved in the state all the same.
    ignore_changes = [function_name, input]
  }
}

locals {
  identity = jsondecode(aws_lambda_invocation.teardown_on_destroy.result)
}

# Creating this deploys, and destroying it calls nothing. A changed request replaces it. One that has failed is not in
# the state, so the next plan creates it again.
resource "aws_lambda_invocation" "deploy" {
  function_name = aws_lambda_invocation.teardown_on_destroy.function_name
  input         = jsonencode({ stack = local.identity.stack, id = local.identity.id, request = var.request })

  lifecycle {
    precondition {
      condition     = var.request.stack == local.identity.stack
      error_message = "This module stands for the stack ${local.identity.stack}, which cannot change. Put that name back. For another stack, add another module; removing this one tears its stack down."
    }

    precondition {
      condition     = aws_lambda_invocation.teardown_on_destroy.function_name == "${var.installation}-terraform"
      error_message = "The stack belongs to the installation that first deployed it, which cannot change. Put that name back."
    }
  }
}
