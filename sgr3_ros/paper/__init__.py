"""The method as published, with none of this project's additions."""
