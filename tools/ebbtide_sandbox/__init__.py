"""The real application on moto, on a virtual clock, with a model of ECS."""
