#!/bin/sh
# The runs behind results.md. Usage: sweeps.sh DATA OUT graphs|places|ratings|sequences|explained
# Give it again to resume. Then gather.py OUT copies the tables and plots here.
set -eu
data=$1 out=$2/$3

graph() {
    name=$1 edges=$2
    shift 2
    veilmesh compare dgc-ldp,lf-gdpr,ldpgen "$data/graphs/$name/$edges" \
        --engine virtual --jobs 1 --seed 1 --out "$out/$name/epsilon" "$@"
}

one_end() {
    name=$1
    shift
    veilmesh compare dgc-ldp "$data/graphs/$name/edges.csv" --undirected --one-end --epsilon 2,4 \
        --engine virtual --jobs 1 --seed 1 --seeds 5 --out "$out/$name/one-end" "$@"
}

graphs() {
    graph email-eu-core edges.txt --epsilon 1,2,4,8 --seeds 5 \
        --labels "$data/graphs/email-eu-core/labels.txt"
    graph lastfm-asia edges.csv --undirected --epsilon 2,4,8 --seeds 3 \
        --labels "$data/graphs/lastfm-asia/labels.csv"
    graph facebook-government edges.csv --undirected --epsilon 2,4,8 --seeds 3
    one_end lastfm-asia --labels "$data/graphs/lastfm-asia/labels.csv"
    one_end facebook-government
}

city() {
    folder=$data/places/$name sweep=$1
    shift
    veilmesh compare cdmf "$folder/train.csv" --items "$folder/places.csv" --test "$folder/test.csv" \
        --ranking plain --plaintext --engine virtual --jobs 1 --seeds "$seeds" \
        --out "$out/$name/$sweep" "$@"
}

places() {
    small="foursquare-sf-50:3 gowalla-la-50:3 foursquare-chicago-200:1"
    for each in $small foursquare-nyc-400:1 gowalla-austin-200:1; do
        name=${each%:*} seeds=${each#*:}
        city sharing --sweep sharing=both,global,local --sweep factors=5,10,15
        city near --candidates 300 --sweep factors=5,10,15
    done
    for each in $small; do
        name=${each%:*} seeds=${each#*:}
        city walk --walk tree --factors 5 --sweep walk-steps=1,2,3,4,8
        city candidates --sweep candidates=50,100,600
    done
}

rated() {
    folder=$data/$1 sweep=$2 protocol=$3
    shift 3
    veilmesh compare "$protocol" "$folder/train.csv" --test "$folder/test.csv" \
        --seed 1 --seeds 3 --out "$out/${folder##*/}/$sweep" "$@"
}

ratings() {
    films=ratings/filmtrust
    trust=$data/$films/trust.csv
    rated $films epsilon dp-mf,dp-bias --epsilon 0.1,0.5,1,2,5
    rated learning/mars-fr epsilon dp-cooccurrence --epsilon 1,3
    rated $films fesog fesog --clip 20 --sweep friends="$trust",default
    rated ratings/ciao fesog fesog --clip 20 --friends "$data/ratings/ciao/trust.csv"
    rated $films gradient dp-mf --perturb gradient --sweep preset=default,paper
    rated $films paper dp-mf --preset paper
    rated $films unfitted dp-mf --no-refit
    rated $films fesog-noised fesog --epsilon 1
    rated $films fesog-paper fesog --preset paper --friends "$trust" --seeds 1
    rated $films paper-epsilon dp-mf --preset paper --sweep perturb=input,gradient \
        --epsilon 1,3,7,15 --seeds 1
    veilmesh compare dp-mf "$data/learning/mars-en/activity.csv" --holdout 0.2 \
        --items "$data/learning/mars-en/items.csv" --sweep negatives=none,thompson,uniform \
        --seed 1 --seeds 3 --out "$out/mars-en/negatives"
}

next_item() {
    folder=$data/sequences/$1 sweep=$2
    shift 2
    veilmesh compare mirec "$folder"/train.csv* --test "$folder"/test.csv* \
        --seed 1 --seeds 3 --out "$out/${folder##*/}/$sweep" "$@"
}

sequences() {
    next_item instruments federated
    next_item instruments central --central
    next_item instruments no-contrast --central --no-contrast
    next_item instruments no-global --central --no-global
    next_item instruments random-start --central --start random
    next_item instruments no-graph --central --no-global --start random
    next_item instruments paper --central --preset paper
    next_item beauty central --central --seeds 1 --sampled-negatives 1000
}

both() {
    sweep=$1
    shift
    veilmesh compare mpa-frf "$folder/train.csv" --items "$folder/items.csv" --test "$folder/test.csv" \
        --partner "$folder/partner.csv" --seed 1 --seeds 3 --out "$out/${folder##*/}/$sweep" "$@"
}

methods() {
    folder=$1
    both forest --method forest
    both own --method own
    both popular --popularity 1
    both full --sweep preset=default,paper
    both static --static "$2" --sweep preset=default,paper
}

explained() {
    methods "$data/explained/movielens" Action,Adventure
    python -c 'import sys; from veilmesh.sim.generate.cars import tastes
tastes(sys.argv[1], users=2200, rows=8200)' "$out/data/planted"
    methods "$out/data/planted" age,household
    veilmesh compare mpa-frf "$folder/train.csv" --items "$folder/items.csv" --trees 1 --depth 1 \
        --partner "$folder/partner.csv" --epsilon 0.1,2,8 --no-own-features \
        --seed 1 --seeds 3 --engine virtual --out "$out/planted/cells"
    folder=$data/explained/movielens
    both epsilon --epsilon 0.1,1,2,4,8 --seeds 5 --engine virtual
}

case $3 in
graphs | places | ratings | sequences | explained) "$3" ;;
*) echo "choose graphs, places, ratings, sequences or explained" >&2; exit 2 ;;
esac
