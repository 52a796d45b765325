# One nginx task on Fargate, and the role that it needs until it has drained.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "subnet" { type = string }
variable "stack" { default = "hello" }
variable "tag" { default = "stable" }

resource "aws_iam_role" "execution" {
  name = "ebbtide-foundation-hello" # The installation's PassableRoleArns must match it.
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ecs-tasks.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "logs" {
  name = "logs"
  role = aws_iam_role.execution.id
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["logs:CreateLogStream", "logs:PutLogEvents"], Resource = "*" }]
  })
}

module "hello" {
  source = "../../tools/terraform/stack"

  # The request refers to the role, but not to its policy.
  depends_on = [aws_iam_role_policy.logs]

  request = {
    stack   = var.stack
    cluster = { clusterName = var.stack }
    taskDefinitions = [{
      family                  = var.stack
      requiresCompatibilities = ["FARGATE"]
      networkMode             = "awsvpc"
      cpu                     = 256
      memory                  = 512
      executionRoleArn        = aws_iam_role.execution.arn
      containerDefinitions    = [{ name = "web", image = "public.ecr.aws/docker/library/nginx:${var.tag}" }]
    }]
    services = [{
      serviceName          = "web"
      taskDefinition       = var.stack
      launchType           = "FARGATE"
      networkConfiguration = { awsvpcConfiguration = { subnets = [var.subnet], assignPublicIp = "ENABLED" } }
    }]
    options = { prune = true }
  }
}

output "image" {
  value = module.hello.serving["web"].images["web"]
}
