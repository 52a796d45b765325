"""Ebbtide deploys and tears down Amazon ECS stacks from inside an AWS account."""
