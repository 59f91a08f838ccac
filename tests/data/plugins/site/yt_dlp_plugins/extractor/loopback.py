"""Teaches yt-dlp the tests' video site, whose pages are yt-dlp's own records as JSON."""

from yt_dlp.extractor.common import InfoExtractor


class LoopbackIE(InfoExtractor):
    _VALID_URL = r"http://127\.0\.0\.1:\d+/(?:watch|search)/(?P<id>.+)"

    def _real_extract(self, url):
        page = self._download_json(url, self._match_id(url))
        if "warning" in page:
            self.report_warning(page["warning"], page["id"])
        return page
