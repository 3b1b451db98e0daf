"""The page at /docs. Its addresses are relative, so a proxy may add a prefix."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>steadymean API</title>
<link rel="stylesheet" href="docs/assets/swagger-ui.css">
<link rel="icon" href="static/icon.svg">
<div id="api"></div>
<script src="docs/assets/swagger-ui-bundle.js"></script>
<script>
// Swagger UI keeps a body when another media type is chosen, and would send CSV as JSON.
const setRequestContentType = (original, { oas3Actions }) => (choice) => {
  oas3Actions.setRequestBodyValue({ value: undefined, pathMethod: choice.pathMethod });
  return original(choice);
};
SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#api",
  deepLinking: true,
  validatorUrl: null,
  plugins: [() => ({ statePlugins: { oas3: { wrapActions: { setRequestContentType } } } })],
});
</script>
</html>
"""

router = APIRouter(include_in_schema=False)


@router.get("/docs")
async def documentation() -> Response:
    return HTMLResponse(PAGE)
