from django.urls import path

from dashboard.pages.backends import pending

urlpatterns = [path("method/", pending, name="method")]
