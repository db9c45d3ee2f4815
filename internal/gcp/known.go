package gcp

import (
	"cmp"
	"strings"
)

// knownRegions are the regions in Google's documentation.
var knownRegions = strings.Fields(`
	africa-south1 asia-east1 asia-east2 asia-northeast1 asia-northeast2 asia-northeast3 asia-south1 asia-south2
	asia-southeast1 asia-southeast2 australia-southeast1 australia-southeast2 europe-central2 europe-north1
	europe-north2 europe-southwest1 europe-west1 europe-west2 europe-west3 europe-west4 europe-west6 europe-west8
	europe-west9 europe-west10 europe-west12 me-central1 me-central2 me-west1 northamerica-northeast1
	northamerica-northeast2 northamerica-south1 southamerica-east1 southamerica-west1 us-central1 us-central2
	us-east1 us-east4 us-east5 us-south1 us-west1 us-west2 us-west3 us-west4`)

// knownZones are the zones of knownRegions.
var knownZones = func() (zones []string) {
	irregular := map[string]string{"us-central1": "a b c f", "us-east1": "b c d", "europe-west1": "b c d"}
	for _, region := range knownRegions {
		for suffix := range strings.FieldsSeq(cmp.Or(irregular[region], "a b c")) {
			zones = append(zones, region+"-"+suffix)
		}
	}
	return zones
}()

// knownTPUZones are the zones in which the TPU API is documented to have any family.
var knownTPUZones = strings.Fields(`
	asia-east1-c asia-northeast1-b europe-west4-a europe-west4-b southamerica-west1-a us-central1-a us-central1-b
	us-central1-c us-central2-b us-east1-d us-east5-a us-east5-b us-south1-a us-south1-ai1b us-west1-c us-west4-a`)
