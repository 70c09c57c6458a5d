"""The pages that people see.

A page is a Django template. While it is in view, it waits on `wait_for_change`, fetches itself again, and is morphed
into place by htmx. That leaves alone a form that has been typed in, and waits for a drag to end. There is no build
step, and the content security policy allows nothing inline and nothing from elsewhere. Every picture and page of a PDF
is encoded again by the server before a browser gets it. What a page sends counts as a person's consent.
"""
