"""Facts that the pixels give: whether footage is monochrome, dark or upright."""
