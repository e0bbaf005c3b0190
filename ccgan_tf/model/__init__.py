"""From a batch to an update: the Keras model, its views, losses and optimizers."""
