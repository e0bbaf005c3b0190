"""What a step shows to the networks: crops, colours and holes, drawn from the seed and step."""
