/* The small XML documents that AWS's services answer with. */
#ifndef ICE_NET_XML_H
#define ICE_NET_XML_H

#include "base/arena.h"

typedef struct ice_xml ice_xml;
struct ice_xml {
    const char *name;
    const char *text; /* "" in an element that has children */
    ice_xml *children;
    ice_xml *next;
};

/* Sets *out to the root element. Fails with ICE_CORRUPT. */
ICE_RESULT ice_xml_parse(const ice_xml **out, ice_arena *arena, ice_slice text, ice_error *err);

/* The first child of that name, and its text; NULL if there is none, or no `parent`. */
const ice_xml *ice_xml_child(const ice_xml *parent, const char *name);
const char *ice_xml_text(const ice_xml *parent, const char *name);

/* Appends <name>text</name>, escaping the text. */
void ice_xml_put(ice_buf *out, const char *name, const char *text);

#endif
