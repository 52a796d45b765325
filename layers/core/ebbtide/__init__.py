"""Ebbtide deploys and tears down Amazon ECS stacks from inside an AWS account."""

__version__ = "0.2.0"
