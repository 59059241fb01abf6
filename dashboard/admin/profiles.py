from django.contrib import admin

from measurements.models.profile import NamedProfile
from measurements.tax.profile import Profile


@admin.register(NamedProfile)
class NamedProfileAdmin(admin.ModelAdmin[NamedProfile]):
    list_display = ["name", *Profile.model_fields]
    prepopulated_fields = {"slug": ["name"]}
