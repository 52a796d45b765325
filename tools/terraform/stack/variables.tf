variable "request" {
  description = "A deploy request, as an object."
  type        = any

  validation {
    condition     = can(var.request.stack)
    error_message = "The request must be an object with a stack. For a file, use yamldecode(templatefile(...))."
  }
}

variable "installation" {
  description = "The name of Ebbtide's CloudFormation stack, in the provider's account and Region."
  type        = string
  default     = "ebbtide"
}
