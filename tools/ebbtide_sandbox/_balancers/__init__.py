"""Elastic Load Balancing v2: the rules that moto lacks, and the traffic. The resources stay in moto."""
