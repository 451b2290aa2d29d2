"""The works that a methods paragraph may cite."""

# By key: the citation in the text, and the entry in the list.
REFERENCES = {
    "barbarant": (
        "Barbarant et al., 2025",
        "Barbarant, P.-L., Meyniel, F., & Thirion, B. (2025). Functional templates in fMRI: "
        "Building accurate and interpretable group-level decoders. Conference on Cognitive "
        "Computational Neuroscience. https://2025.ccneuro.org/poster/?id=vihlui7Rpw",
    ),
    "bazeille": (
        "Bazeille et al., 2019",
        "Bazeille, T., Richard, H., Janati, H., & Thirion, B. (2019). Local optimal transport for "
        "functional brain template estimation. Lecture Notes in Computer Science, 237-248. "
        "doi:10.1007/978-3-030-20351-1_18",
    ),
    "besag": (
        "Besag & Clifford, 1991",
        "Besag, J., & Clifford, P. (1991). Sequential Monte Carlo p-values. Biometrika, 78(2), "
        "301-304. doi:10.1093/biomet/78.2.301",
    ),
    "chen": (
        "Chen et al., 2015",
        "Chen, P.-H. C., Chen, J., Yeshurun, Y., Hasson, U., Haxby, J., & Ramadge, P. J. (2015). A "
        "reduced-dimension fMRI shared response model. Advances in Neural Information Processing "
        "Systems, 28, 460-468.",
    ),
    "cuturi": (
        "Cuturi, 2013",
        "Cuturi, M. (2013). Sinkhorn distances: Lightspeed computation of optimal transport. "
        "Advances in Neural Information Processing Systems, 26, 2292-2300.",
    ),
    "fonov": (
        "Fonov et al., 2009",
        "Fonov, V., Evans, A., McKinstry, R., Almli, C., & Collins, D. (2009). Unbiased nonlinear "
        "average age-appropriate brain templates from birth to adulthood. NeuroImage, 47, S102. "
        "doi:10.1016/s1053-8119(09)70884-5",
    ),
    "gong": (
        "Gong, 2026",
        "Gong, L. (2026). Mutual information-based feature facet clustering with ensemble SVM for "
        "fMRI visual object decoding. Informatica, 50(7). doi:10.31449/inf.v50i7.10282",
    ),
    "haufe": (
        "Haufe et al., 2014",
        "Haufe, S., Meinecke, F., Görgen, K., Dähne, S., Haynes, J.-D., Blankertz, B., & Bießmann, "
        "F. (2014). On the interpretation of weight vectors of linear models in multivariate "
        "neuroimaging. NeuroImage, 87, 96-110. doi:10.1016/j.neuroimage.2013.10.067",
    ),
    "holm": (
        "Holm, 1979",
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
        "Journal of Statistics, 6(2), 65-70.",
    ),
    "ince": (
        "Ince et al., 2021",
        "Ince, R. A. A., Paton, A. T., Kay, J. W., & Schyns, P. G. (2021). Bayesian inference of "
        "population prevalence. eLife, 10, e62461. doi:10.7554/eLife.62461",
    ),
    "kriegeskorte": (
        "Kriegeskorte et al., 2006",
        "Kriegeskorte, N., Goebel, R., & Bandettini, P. (2006). Information-based functional brain "
        "mapping. Proceedings of the National Academy of Sciences, 103(10), 3863-3868. "
        "doi:10.1073/pnas.0600244103",
    ),
    "lowekamp": (
        "Lowekamp et al., 2013",
        "Lowekamp, B. C., Chen, D. T., Ibáñez, L., & Blezek, D. (2013). The design of SimpleITK. "
        "Frontiers in Neuroinformatics, 7, 45. doi:10.3389/fninf.2013.00045",
    ),
    "nadeau": (
        "Nadeau & Bengio, 2003",
        "Nadeau, C., & Bengio, Y. (2003). Inference for the generalization error. Machine "
        "Learning, 52(3), 239-281. doi:10.1023/A:1024068626366",
    ),
    "nichols": (
        "Nichols & Holmes, 2002",
        "Nichols, T. E., & Holmes, A. P. (2002). Nonparametric permutation tests for functional "
        "neuroimaging: A primer with examples. Human Brain Mapping, 15(1), 1-25.",
    ),
    "schaefer": (
        "Schaefer et al., 2018",
        "Schaefer, A., Kong, R., Gordon, E. M., Laumann, T. O., Zuo, X.-N., Holmes, A. J., "
        "Eickhoff, S. B., & Yeo, B. T. T. (2018). Local-global parcellation of the human cerebral "
        "cortex from intrinsic functional connectivity MRI. Cerebral Cortex, 28(9), 3095-3114. "
        "doi:10.1093/cercor/bhx179",
    ),
    "snoek": (
        "Snoek et al., 2019",
        "Snoek, L., Miletić, S., & Scholte, H. S. (2019). How to control for confounds in decoding "
        "analyses of neuroimaging data. NeuroImage, 184, 741-760. "
        "doi:10.1016/j.neuroimage.2018.09.074",
    ),
    "wilson": (
        "Wilson, 1927",
        "Wilson, E. B. (1927). Probable inference, the law of succession, and statistical "
        "inference. Journal of the American Statistical Association, 22(158), 209-212. "
        "doi:10.1080/01621459.1927.10502953",
    ),
}
