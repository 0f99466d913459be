import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "flakeboard.settings")
application = get_wsgi_application()

import_module(settings.ROOT_URLCONF)  # now, so that the first webhook doesn't wait for every page
# Otherwise each full collection walks all of pandas, plotly and Django: 100 ms in somebody's request.
gc.freeze()
