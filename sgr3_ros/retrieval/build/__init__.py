"""Building a knowledge base from annotated pictures: 3RScan with 3DSSG, or a plain folder."""
