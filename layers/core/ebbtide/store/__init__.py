"""DynamoDB and S3: locks, ownership, runs and documents."""
