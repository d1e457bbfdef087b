/* Graphsignal's names for gpuwhy's probes. Build with -I include/gpuwhy/compat. */
#ifndef GPUWHY_COMPAT_GRAPHSIGNAL_PROBE_H
#define GPUWHY_COMPAT_GRAPHSIGNAL_PROBE_H

#include "../../probe.h"

typedef gpuwhy_instrument_type graphsignal_instrument_type;
typedef gpuwhy_probe_entry graphsignal_probe_entry;
typedef gpuwhy_profile_frame graphsignal_profile_frame;

#define GRAPHSIGNAL_GAUGE GPUWHY_GAUGE
#define GRAPHSIGNAL_COUNTER GPUWHY_COUNTER
#define GRAPHSIGNAL_HISTOGRAM GPUWHY_HISTOGRAM
#define GRAPHSIGNAL_PROFILE GPUWHY_PROFILE

#define GRAPHSIGNAL_PROBE_MAX_INSTRUMENTS GPUWHY_PROBE_MAX_INSTRUMENTS
#define GRAPHSIGNAL_PROBE_MAX_PROFILE_FRAMES GPUWHY_PROBE_MAX_PROFILE_FRAMES
#define GRAPHSIGNAL_PROBE_MAX_TAGS GPUWHY_PROBE_MAX_TAGS

#define graphsignal_probe_register gpuwhy_probe_register
#define graphsignal_set gpuwhy_set
#define graphsignal_add gpuwhy_add
#define graphsignal_record gpuwhy_record
#define graphsignal_profile_frame_get gpuwhy_profile_frame_get
#define graphsignal_profile_add gpuwhy_profile_add
#define graphsignal_profile_add_by_name gpuwhy_profile_add_by_name
#define graphsignal_now_ns gpuwhy_now_ns

#endif
