locals {
  result = jsondecode(aws_lambda_invocation.deploy.result)
}

output "stack" {
  description = "The stack's name, once it is deployed."
  value       = local.result.stack
}

output "run_id" {
  description = "The run that deployed this request."
  value       = local.result.runId
}

output "outcome" {
  description = "SUCCEEDED or UNCHANGED."
  value       = local.result.outcome
}

output "serving" {
  description = "By service: its taskDefinition, images, digests, running, desired and url, as the run ended."
  value       = { for each in local.result.serving : each.service => each }
}

output "warnings" {
  description = "The run's warnings."
  value       = local.result.warnings
}
