"""A widget for Rich content that changes often. Textual's `Static` needs about 30% more CPU per cursor move."""

from rich.console import RenderableType
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget


class RichView(Widget):
    """Shows a renderable, repainting only changed lines. A `Static` would lay out the whole screen at each update."""

    DEFAULT_CSS = "RichView { height: auto; }"

    def __init__(self) -> None:
        super().__init__()
        self._renderable: RenderableType = ""
        self._width = 0
        self._base_style = Style()
        self._lines: list[Strip] = []

    def update(self, renderable: RenderableType) -> None:
        self._renderable, before = renderable, self._lines
        if not self.size.width:
            if self._width:  # hidden: it is drawn when it shows again
                self._width = 0
                self.refresh(layout=True)
            return
        self._draw(self._width or self.size.width)
        if len(before) != len(self._lines):
            self.refresh(layout=True)
        elif changed := [y for y, line in enumerate(self._lines) if line != before[y]]:
            self.refresh(*(Region(0, y, self._width, 1) for y in changed))

    def _draw(self, width: int) -> None:
        options = self.app.console_options.update(width=width, height=None, highlight=False, markup=False)
        self._width = width
        lines = self.app.console.render_lines(self._renderable, options, style=Style())
        self._lines = [Strip(line, width) for line in lines]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if width and width != self._width:
            self._draw(width)
        return len(self._lines)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base_style = self.rich_style
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if self.size.width != self._width:
            self._draw(self.size.width)
        line = self._lines[y] if y < len(self._lines) else Strip.blank(self._width, Style())
        return line.apply_style(self._base_style)
