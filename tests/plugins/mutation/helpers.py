from nodulekit import extract

CSQ = "Allele|Consequence|SYMBOL|HGVSc|HGVSp|Protein_position|Amino_acids|CANONICAL|SIFT|PolyPhen"
PAIRED = "##tumor_sample=T\n##normal_sample=N"


def csq(gene, consequence, change="", allele="T", coding="", canonical="YES", scores="|", codon="|"):
    return f"{allele}|{consequence}|{gene}|{coding}|{change}|{codon}|{canonical}|{scores}"


KRAS = csq("KRAS", "missense_variant", "ENSP00000256078.4:p.Gly12Cys")


def record(*effects, pos=100, ref="C", alt="T", passed="PASS", info="", reads="GT:AD 0/0:500,0 0/1:90,10"):
    annotation = f"CSQ={','.join(effects)}" if effects else ""
    site = ["chr12", str(pos), ".", ref, alt, ".", passed, ";".join(filter(None, [info, annotation])) or "."]
    return "\t".join([*site, *reads.split()])


def write_vcf(path, *records, header=PAIRED, samples="N T"):
    lines = [
        "##fileformat=VCFv4.2",
        f'##INFO=<ID=CSQ,Number=.,Type=String,Description="From Ensembl VEP. Format: {CSQ}">',
        *header.splitlines(),
        "\t".join(f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}".split()),
        *records,
    ]
    path.write_text("\n".join(lines) + "\n")
    return path


def features_of(path, **options):
    features = extract("mutation", path, options, jobs=1)
    return dict(zip(features.names, features.matrix[0].tolist(), strict=True))


def flags_of(path, **options):
    return " ".join(finding.message for finding in extract("mutation", path, options, jobs=1).findings)


def codes_of(path, **options):
    return [finding.code for finding in extract("mutation", path, options, jobs=1).findings]
