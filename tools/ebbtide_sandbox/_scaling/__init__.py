"""A model of Application Auto Scaling for ECS services."""
