from django.urls import path, re_path
from oauth2_provider.views import OAuthServerMetadataView

from afterchat.oauth import consent, endpoints

# The toolkit finds its addresses by these names.
app_name = "oauth2_provider"
urlpatterns = [
    path(".well-known/oauth-authorization-server", OAuthServerMetadataView.as_view(), name="oauth-server-metadata"),
    re_path(r"^\.well-known/oauth-protected-resource(?:/mcp(?:/research)?)?/?$", endpoints.ResourceMetadata.as_view()),
    path("oauth/authorize", consent.authorize, name="authorize"),
    path("oauth/token", endpoints.token, name="token"),
    path("oauth/revoke", endpoints.revoke, name="revoke-token"),
    path("oauth/register", endpoints.register, name="dcr-register"),
]
