"""How the models are run."""

from sgr3_ros.settings.section import Section


class RuntimeSettings(Section):
    threads: int = 0
    """CPU threads for each model; 0 chooses."""
