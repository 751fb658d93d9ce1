"""Gathers a library's object files, so that a shared object holds them all, used or not."""

def _objects_impl(ctx):
    objects = []
    for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list():
        for library in linker_input.libraries:
            objects.extend(library.pic_objects or library.objects)
    return [DefaultInfo(files = depset(objects))]

objects = rule(
    implementation = _objects_impl,
    attrs = {"library": attr.label(mandatory = True, providers = [CcInfo])},
)
