from django.contrib import admin
from django.urls import include, path

PAGES = ("compare", "tax", "backends", "runs", "method", "export", "imports", "claims", "sign_in")

urlpatterns = [
    *(path("", include(f"dashboard.pages.{page}")) for page in PAGES),
    path("admin/", admin.site.urls),
]
