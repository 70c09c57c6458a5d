"""The commonest function words of each language that Snowball stems, and the letters that give it away.

They serve to tell languages apart and to thin out queries. The index keeps every word.
"""

# language: (script, telling letters, function words)
LANGUAGES: dict[str, tuple[str, str, str]] = {
    "english": (
        "LATIN",
        "",
        "a about after again all also am an and any are as at be because been before being between both but by can "
        "could d did didn do does doesn doing don during each for from had has have having he her here hers him his "
        "how i if in into is isn it its just ll m many me more most much my no nor not of on or other our ours over "
        "re s she should so some such t than that the their them then there these they this those through to too us "
        "ve very was wasn we were what when where whether which while who whom whose why will with would you your",
    ),
    "czech": (
        "LATIN",
        "řěůťďň",
        "a aby ale ani ano asi až bez bude budou by bych byl byla byli bylo byly být co další do i jak jaká jaké jako "
        "jaký je jeho jejich její jen ještě již jsem jsme jsou jste k kam kde kdo kdy když ke která které kterou který "
        "kteří má máme mají mezi mi mít mu na nad nám náš naše ne nebo není než o od on ona oni po pod podle pokud "
        "pro proč proto protože před přes při s se si své ta tak také tam te ten tento této tím to toho tom tu ty u "
        "už v ve však z za ze že",
    ),
    "german": (
        "LATIN",
        "ßäöü",
        "aber als am an auch auf aus bei bis das dass dem den der des die diese dieser durch ein eine einem einen "
        "einer eines er es für haben hat ich im in ist kann mit nach nicht noch nur oder sich sie sind über um und uns "
        "vom von vor wann war waren warum was weil welche welcher wenn wer werden wie wir wird wo wurde wurden zu zum "
        "zur",
    ),
    "french": (
        "LATIN",
        "œèêàçù",
        "a à au aux avec avons c ce ces cette combien comme comment d dans de des du elle en est et été être il ils j "
        "je l la le les leur mais n ne nous on ont ou où par pas plus pour pourquoi qu quand que quel quelle quels qui "
        "quoi s sa se ses son sont sur un une vous y",
    ),
    "spanish": (
        "LATIN",
        "ñ",
        "a al como cómo con cuál cuando cuándo cuántos de del desde donde dónde el en entre era es esta está este fue "
        "ha han hay hemos la las le lo los más no nos o para pero por porque que qué quién se ser si sin sobre son su "
        "sus también un una y ya",
    ),
    "portuguese": (
        "LATIN",
        "ãõç",
        "a à ao aos as com como da das de do dos e é ela ele em está foi há isso já mais mas na não nas no nos o onde "
        "os ou para pela pelo por porque qual quando que quem são se sem ser seu sua também tem um uma",
    ),
    "italian": (
        "LATIN",
        "òìàù",
        "a abbiamo al alla anche che chi ci come con cosa da dal dei del della delle di dove e è gli ha hanno i il in "
        "l la le lo ma nel nella non o per perché più qual quale quando questo si sono stato su sul tra un una",
    ),
    "dutch": (
        "LATIN",
        "",
        "aan als bij dan dat de deze die dit door een en er geen hebben heeft het hij hoe ik in is maar met naar niet "
        "nog of om omdat ook op te tot uit van voor waar waarom wanneer was wat we welke werd wie wij wordt ze zijn",
    ),
    "polish": (
        "LATIN",
        "łąęśźżń",
        "a aby ale bo by być był była było co czy dla dlaczego do gdzie i ich jak jaki jego jest już kiedy kto która "
        "które który ma na nie o od oraz po przez przy są się ta tak te ten to tym w we z za ze że",
    ),
    "swedish": (
        "LATIN",
        "åäö",
        "att av de den det där efter eller en ett från för han har hon hur i inte jag kan med men när och om på sig "
        "ska som så till vad var varför vem vi vilken är",
    ),
    "danish": (
        "LATIN",
        "æøå",
        "af at blev de den der det efter eller en er et for fra han har hun hvad hvem hvor hvordan hvorfor hvornår i "
        "ikke jeg kan med men noget og om op på sig skal som til ud var ved vi",
    ),
    "norwegian": (
        "LATIN",
        "æøå",
        "at av ble de den det eller en er et etter for fra han har hun hva hvem hvor hvordan hvorfor i ikke jeg kan "
        "med men noe når og om opp på seg skal som til ut var ved vi å",
    ),
    "finnish": (
        "LATIN",
        "äö",
        "ei että hän ja jo joka jos kanssa koska kuin kuka kun me miksi mikä milloin missä miten mitä mutta myös ne "
        "niin nyt ole oli olla on ovat se sen sitä tai tämä vain",
    ),
    "hungarian": (
        "LATIN",
        "őű",
        "a aki amely az azt csak de egy el és ez ezt ha hogy hogyan hol is kell ki már meg még mert mi miért mikor "
        "mint nem sem után vagy van volt",
    ),
    "romanian": (
        "LATIN",
        "ășțşţî",
        "a al ale am ar au care că când ce cine cu cum dar de despre din este fi fost în la lui mai nu o pe pentru "
        "prin sau să se și şi sunt un unde unei",
    ),
    "turkish": (
        "LATIN",
        "ğış",
        "ama bir bu çok çünkü da daha de değil en gibi hangi her için ile ise kaç kadar ki kim mi mı nasıl ne neden "
        "nedir nerede o olan olarak sonra şu ve veya",
    ),
    "catalan": (
        "LATIN",
        "ŀòç",
        "a al als amb aquest aquesta com d de del dels el els en és ha han hem hi i l la les més no on per però perquè "
        "quan que què qui seva són també un una va",
    ),
    "indonesian": (
        "LATIN",
        "",
        "ada adalah akan apa atau bagaimana dalam dan dari dengan di ini itu juga kami kapan karena ke kita mengapa "
        "oleh pada saya siapa sudah tidak untuk yang",
    ),
    "estonian": (
        "LATIN",
        "õäöü",
        "aga ei et ja ka kas kes kui kuidas kus me mida miks millal "
        "mis ning oli oma on see seda selle sest siis ta või",
    ),
    "lithuanian": (
        "LATIN",
        "ėįųūąę",
        "apie ar bet buvo dėl į ir iš yra jis kad kada kai kaip kas kodėl kur mes ne nes nuo o per po su tai tik už",
    ),
    "basque": (
        "LATIN",
        "",
        "baina bat bere da dira du dute edo ere ez eta hau hori izan noiz nola non zen zer zergatik",
    ),
    "irish": ("LATIN", "", "ach ag agus an ar atá bhfuil bhí cad cé chun conas faoi go le leis na ní nó sé seo sin tá"),
    "esperanto": ("LATIN", "ĉĝĥĵŝŭ", "al ankaŭ ĉu de en estas estis kaj ke kial kiel kio kiu kun la ne ni por pri sed"),
    "sesotho": ("LATIN", "", "ba bona eo empa ha hae hape ho hore ka ke kapa le mme moo sa tsa tse wa ya"),
    "serbian": (
        "LATIN",
        "đć",
        "ali bi bio da gde gdje i ili iz je jer kada kako kao ko koja koje koji na ne nije od sa se smo su šta što to "
        "u za zašto",
    ),
    "russian": (
        "CYRILLIC",
        "ыэё",
        "а без бы был была были было быть в во вот все всё вы где да для до его ее её если есть еще ещё же за зачем "
        "и из или им их к как какая какие каким какое какой когда кто куда ли мне мы на над нам нас наш не нет ни но "
        "о об он она они оно от по под после потому почему при про с сколько со так также там то того только у уже "
        "чего чем что чтобы эта эти это этого этом этот я",
    ),
    "greek": (
        "GREEK",
        "",
        "από αλλά αυτό για γιατί δεν είναι ένα η ήταν θα και με μια να ο οι ότι ποια ποιο ποιος πότε που πού πώς σε "
        "στα στη στην στο τα την της τι τις το τον του των",
    ),
    "arabic": (
        "ARABIC",
        "ةىيك",
        "أن أو أين إلى إن التي الذي على عن في قد كان كانت كم كيف لا لم لماذا ما ماذا متى مع من هذا هذه هل هو هي و",
    ),
    "persian": (
        "ARABIC",
        "پچژگکی",
        "آن از است اما این با برای به بود تا چرا چه در را شد شده کجا که ما می ها هم و یا یک",
    ),
    "hindi": (
        "DEVANAGARI",
        "",
        "इस एक और कब कहाँ का कि किया किस की के कैसे को कौन क्या क्यों था थी थे नहीं ने पर भी में यह लिए से हम है हैं",
    ),
    "nepali": ("DEVANAGARI", "", "अनि कसरी कहाँ किन को छ छन् छैन तर त्यो थियो पनि मा यो र लागि ले हामी हो"),
    "tamil": ("TAMIL", "", "அது அந்த இது இந்த இல்லை எங்கே எப்படி என்று என்ன ஏன் ஒரு மற்றும் யார்"),
    "armenian": ("ARMENIAN", "", "այդ այս բայց դա ես է էր են ինչ ինչու և կամ համար մենք մի նա ոչ որ ու"),
    "yiddish": ("HEBREW", "", "אין איז און דאס די דער דעם ניט פון מיט צו ער זי"),
}
