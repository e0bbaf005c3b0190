"""The generators, the discriminator, and the fast arithmetic that runs them on a CPU."""
