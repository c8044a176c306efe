"""The paper's study in its fluid model, where an allocation can simply be set."""
