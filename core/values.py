from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """An immutable value that can be stored as JSON, or read from a model's attributes."""

    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)
