from django.urls import path

from dashboard.pages.backends import pending

urlpatterns = [
    path("runs/", pending, name="runs"),
    path("runs/new/", pending, name="new-run"),
    path("runs/<uuid:run_id>/", pending, name="run"),
    path("runs/<uuid:run_id>/series/<int:series_id>/", pending, name="series"),
    path("runs/<uuid:run_id>/series/<int:series_id>/trials/<int:trial>/", pending, name="trial"),
]
