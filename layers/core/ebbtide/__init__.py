"""Ebbtide deploys and tears down Amazon ECS stacks from inside an AWS account."""

import gc
import os

if "AWS_LAMBDA_FUNCTION_NAME" in os.environ:
    # A cold start loads modules and AWS's API models, which are never garbage. By default they are searched often.
    gc.set_threshold(100_000)
