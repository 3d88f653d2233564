"""What secrets look like: the tables that `secrets.py` searches by. docs/reference/secrets.md describes them.

To keep the search linear, a repeat is either bounded or the last thing that can fail in its pattern.
A group that is repeated possessively ends in `|(?!)`: docs/architecture.md says why, under Choices.
"""

import re
from collections.abc import Callable, Iterable

from handoff_ledger.evidence import secret_values as values

_ALNUM = "[A-Za-z0-9]"
_HEX = "[0-9a-f]"
_URLSAFE = r"[\w-]"
_BASE64 = r"[\w+/=-]"
_DOTTED = r"(?:\.?[\w-])"

# Every token starts like this, counting its prefix.
TOKEN_START = "[A-Za-z0-9_+/=.~%-]{16,}"

# A token's kind, the prefixes that it may have, and what follows the prefix. The first to match names the token.
TOKENS = (
    ("a private key", "AGE-SECRET-KEY-1", "[A-Z0-9]{50}"),
    # Models and the services around them
    ("an Anthropic API key", "sk-ant-", _URLSAFE + "{20}"),
    ("an OpenRouter API key", "sk-or-v1-", _HEX + "{64}"),
    ("a Langfuse key", "sk-lf-", _URLSAFE + "{36}"),
    ("an OpenAI API key", "sk-", "(?<!-sk-)" + _URLSAFE + "{20}"),
    ("an Amazon Bedrock key", "ABSK bedrock-api-key-", _BASE64 + "{100,}"),
    ("an Apify token", "apify_api_", _ALNUM + "{34}"),
    ("a Cerebras API key", "csk-", _ALNUM + "{40}"),
    ("an ElevenLabs API key", "sk_", _HEX + "{48}"),
    ("a Firecrawl API key", "fc-", _HEX + "{32}"),
    ("a Fireworks API key", "fw_", _ALNUM + "{22}"),
    ("a Gemini API key", "AQ.Ab", _URLSAFE + "{40}"),
    ("a Groq API key", "gsk_", _ALNUM + "{40}"),
    ("a Hugging Face token", "hf_ api_org_", _ALNUM + "{34}"),
    ("a LangSmith key", "lsv2_pt_ lsv2_sk_", _ALNUM + "{32}"),
    ("an NVIDIA API key", "nvapi-", _URLSAFE + "{60}"),
    ("a Perplexity API key", "pplx-", _ALNUM + "{40}"),
    ("a Pinecone API key", "pcsk_", r"\w{60}"),
    ("a Replicate token", "r8_", _URLSAFE + "{37}"),
    ("a RunPod API key", "rpa_", _ALNUM + "{40}"),
    ("a Tavily API key", "tvly-", _URLSAFE + "{32}"),
    ("a Together API key", "tgp_v1_", _URLSAFE + "{40}"),
    ("a Weights & Biases key", "wandb_v1_", r"\w{70}"),
    ("an xAI API key", "xai-", _URLSAFE + "{40}"),
    # Code, builds and packages
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"\w{30}" + _DOTTED + "*"),
    ("a GitHub token", "github_pat_", r"\w{40}"),
    ("a GitLab token", "glpat- glrt- gldt- glptt- gloas- glcbt- glft- glimt- glagent- glsoat-", _DOTTED + "{20,}"),
    ("a GitLab token", "glffct- GR1348941", _URLSAFE + "{20}"),
    ("an Atlassian token", "ATATT ATCTT ATBB", _BASE64 + "{28,}"),
    ("an Artifactory token", "AKCp cmVmdGtu", _ALNUM + "{56}"),
    ("a Buildkite token", "bkua_ bkaa_ bkaj_ bkar_ bkct_ bkpt_ bkps_", _URLSAFE + "{40}"),
    ("a CircleCI token", "CCIPAT_ CCIPRJ_", r"\w{60}"),
    ("a Docker token", "dckr_pat_ dckr_oat_", _URLSAFE + "{24}"),
    ("an npm token", "npm_", _ALNUM + "{36}"),
    ("a NuGet API key", "oy2", "[a-z0-9]{43}"),
    ("a PyPI token", "pypi-AgE", _URLSAFE + "{40}"),
    ("a RubyGems API key", "rubygems_", _HEX + "{48}"),
    ("a Sonar token", "squ_ sqp_ sqa_ sqco_", _ALNUM + "{40}"),
    ("a Sourcegraph token", "sgp_", r"\w{40}"),
    # Clouds, hosting and databases
    ("an AWS access key", "AKIA ASIA ABIA ACCA", "[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("an Alibaba Cloud access key", "LTAI", _ALNUM + "{17,21}(?![A-Za-z0-9])"),
    ("a Cloudflare token", "cfut_ cfat_ cfk_", _ALNUM + "{40}"),
    ("a CockroachDB API key", "CCDB1_", r"\w{60}"),
    ("a Databricks token", "dapi", _HEX + "{32}"),
    ("a Deno token", "ddp_ ddw_", _ALNUM + "{36}"),
    ("a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", _HEX + "{64}"),
    ("an Elastic Cloud key", "essu_", _BASE64 + "{60,}"),
    ("a Fly.io token", "fm1r_ fm1a_ fm2_ fo1_", _BASE64 + "{40,}"),
    ("a Google API key", "AIza", _URLSAFE + "{35}"),
    ("a Google OAuth secret", "ya29. GOCSPX-", _DOTTED + "{24,}"),
    ("a Google OAuth secret", "1//0", _URLSAFE + "{40}"),
    ("a Heroku API key", "HRKU-", _URLSAFE + "{36}"),
    ("a MongoDB Atlas secret", "mdb_sa_sk_", _URLSAFE + "{40}"),
    ("a Neon API key", "napi_", _ALNUM + "{60}"),
    ("a Neon password", "npg_", _ALNUM + "{12}"),
    ("a Netlify token", "nfp_ nfc_ nfo_ nfu_ nfb_", r"\w{36}"),
    ("an OpenShift token", "sha256~", _URLSAFE + "{43}"),
    ("a PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", r"[\w=.-]{32}" + _DOTTED + "*"),
    ("a Pulumi token", "pul-", _ALNUM + "{40}"),
    ("a Render API key", "rnd_", _ALNUM + "{28}"),
    ("a Supabase key", "sb_secret_ sbp_", _URLSAFE + "{30}"),
    ("a Tailscale key", "tskey-", _URLSAFE + "{24}"),
    ("a Vercel token", "vcp_ vci_ vca_ vcr_ vck_", _URLSAFE + "{24}"),
    # Stores of secrets
    ("a 1Password token", "ops_eyJ", _BASE64 + "{100,}"),
    ("a Doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", _DOTTED + "{40,}"),
    ("a Vault token", "hvs. hvb. hvr.", _URLSAFE + "{24}"),
    # Monitoring
    ("a Dynatrace token", "dt0c01.", _DOTTED + "{80,}"),
    ("a Grafana token", "glc_ glsa_ eyJrIjoi", _BASE64 + "{32,}"),
    ("a New Relic key", "NRAK- NRII- NRIQ-", _URLSAFE + "{25}"),
    ("a PostHog key", "phx_", r"\w{40}"),
    ("a Sentry token", "sntrys_ sntryu_", _BASE64 + "{60,}"),
    # Payments, mail and work tools
    ("an Airtable token", "pat", _ALNUM + r"{14}\." + _HEX + "{64}"),
    ("a Brevo key", "xkeysib- xsmtpsib-", _ALNUM + "{64}"),
    ("a Contentful token", "CFPAT-", _URLSAFE + "{43}"),
    ("a Dropbox token", "sl.", _DOTTED + "{130,}"),
    ("a Figma token", "figd_ figp_", _URLSAFE + "{38}"),
    ("a HubSpot token", "pat-na1- pat-eu1-", _URLSAFE + "{36}"),
    ("a Linear API key", "lin_api_ lin_oauth_", _ALNUM + "{40}"),
    ("a MailerSend token", "mlsn.", _ALNUM + "{30}"),
    ("a Mapbox token", "sk.eyJ", _DOTTED + "{60,}"),
    ("a Meta or Square token", "EAA", r"(?![\w+/-]{0,200}AAAA)" + _ALNUM + r"{60,400}+(?![+/=\w])"),
    ("a Notion token", "ntn_ secret_", _ALNUM + "{43}"),
    ("a OneSignal key", "os_v2_app_ os_v2_org_", _ALNUM + "{100}"),
    ("a Paddle API key", "pdl_live_apikey_ pdl_sdbx_apikey_", r"\w{50}"),
    ("a Postman API key", "PMAK-", _URLSAFE + "{59}"),
    ("a Resend API key", "re_", _ALNUM + "{8}_" + _ALNUM + "{24}"),
    ("a SendGrid API key", "SG.", _URLSAFE + r"{20,24}\." + _URLSAFE + "{39}"),
    ("a Shopify token", "shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]{32}"),
    ("a Slack token", "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d[A-Za-z0-9-]{15}"),
    ("a Slack token", "xoxd-", r"[\w%+/=-]{60,}"),
    ("a Square token", "sq0atp- sq0csp-", _URLSAFE + "{22}"),
    ("a Stripe key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_", _ALNUM + "{20}"),
    ("a Stripe key", "whsec_", _BASE64 + "{20,}"),
    ("a Twilio API key", "SK", _HEX + r"{32}\b"),
    ("a JSON Web Token", "eyJ", rf"(?<![-_]eyJ){_URLSAFE}{{8,512}}+\.ey{_URLSAFE}{{4,}}+\.{_URLSAFE}{{10}}"),
)

# Latin letters count, also as the escapes that Windows-1252 bytes become; prose in other scripts does not.
# A backslash counts unless it escapes a quote or a line's end, as it does in JSON.
_CHARACTER = r"""(?:[!#-%(-+\--:=?-\[\]-_a-~À-ɏ\udcc0-\udcff]|&(?!\w{1,32}=)|\\(?![\\"'nr\s]))"""
_QUOTE = r"""\\{0,3}["'`]"""
_ASSIGNED = (
    r"""(?:\\{0,3}["']\]?|[*`]{1,2})?[ \t]{0,32}+(?::[=-]|=>|=|:(?![:?]))(?:\*\*(?=[ \t]))?[ \t]{0,32}+"""
    rf"(?P<quote>{_QUOTE})?(?P<secret>(?(quote)(?:{_CHARACTER}|[,;&<>]|(?!)){{6,}}+"
    rf"|(?:(?![.)\]}}]{{1,3}}(?:\s|$)|\}}@){_CHARACTER}|(?!)){{6,}}+))"
)
_NUMBERED = r"(?:_(?:\d\d?|base|dev|live|prod|production|staging))?"

# The value of a flag: in quotes, or up to the next space.
_ARGUMENT = (
    rf"""(?P<quote>\\{{0,3}}["'])?(?P<secret>(?(quote)[^"'\\\r\n]{{4,256}}+(?=(?P=quote))"""
    rf"|(?!-)(?:(?![.:)\]}}]{{1,3}}(?:\s|$)){_CHARACTER}|(?!)){{6,}}+))"
)
_LOGIN = rf"""(?:{_QUOTE})?(?P<user>[^\s:"'`]{{0,128}}+):(?!//)(?P<secret>(?:{_CHARACTER}|(?!)){{4,}}+)"""
_GAP = r"(?:[ \t]|\\\r?\n|\\\\\\n|(?!)){1,64}+"
# Up to 24 arguments of one command, which ends at a line's end, a `;`, a `|`, a `&&` or a backtick.
_OTHER_ARGUMENTS = (
    rf"""(?:{_GAP}(?!&)(?:"[^"\n]{{0,500}}+"|'[^'\n]{{0,500}}+'|[^\s|;`\\]|\\[^n\s\\]|(?!))++){{0,24}}?{_GAP}"""
)

# Programs, and the flag after which each takes a password. Elsewhere these flags mean a port, a parent or a project.
_PASSWORD_FLAGS = (
    ("mysql mysqldump mysqladmin mariadb mariadb-dump 7z 7za rar unrar", "-p"),
    ("mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh", "-p[ =]"),
    ("login", "-p[ =]"),
    ("sshpass", "-p ?"),
    ("redis-cli redis-benchmark valkey-cli", "-a "),
    ("sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool", "-P ?"),
    ("ldapsearch ldapadd ldapmodify ldapdelete", "-w "),
    ("openssl", "-pass(?:in|out|word)? pass:"),
    ("keytool jarsigner", "-(?:src|dest)?(?:store|key)pass "),
)

_KEY_LINE = r"(?:[ \t>]*+(?:\r?\n|\r|(?:\\r)?\\n)|(?!))*+[ \t>]*+"
_PRIVATE_KEY = (
    r"(?P<secret>-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_KEY_LINE}(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{0,100}}+|(?!)){{0,4}}+"
    rf"(?:{_KEY_LINE}[A-Za-z0-9+/=]{{20,}}+|(?!))++"
    rf"(?:(?:{_KEY_LINE}[A-Za-z0-9+/=]++|(?!)){{0,2}}+"
    rf"{_KEY_LINE}-----END [A-Z0-9 ]{{0,24}}PRIVATE KEY(?: BLOCK)?-----)?)"
)

# A secret's kind; its cues, in lower case; strings of which the text must hold one; the pattern, which starts at
# the cue; and the test of a match. A token that one of these also finds keeps its provider's name.
CONTEXTS: tuple[tuple[str, str, Iterable[str], str, Callable[[re.Match[str]], bool]], ...] = (
    ("a private key", "-----begin", "-", _PRIVATE_KEY, bool),
    ("a private key", "private+key+", "+", r"(?P<secret>PRIVATE\+KEY\+[!-~]{50,})", values.is_issued),
    ("a Slack webhook", "hooks.slack.com/", "/", r"[a-z.]+/[a-z]{1,9}/(?P<secret>[A-Za-z0-9/]{30,})", values.is_issued),
    ("a Discord webhook", "/api/webhooks/", "/", r"/api/webhooks/\d{17,20}/(?P<secret>[\w-]{60,})", values.is_issued),
    ("a Telegram bot token", ":aa", ":", r"(?<=\d{8}):(?P<secret>AA[\w-]{32,})", values.is_issued),
    ("a Teams webhook", "/incomingwebhook/", "/", r"/IncomingWebhook/(?P<secret>[\w/-]{60,})", values.is_issued),
    ("an Azure client secret", "q~", "~", r"(?<=[\w~.-]{3}\d)(?P<secret>Q~[\w~.-]{31,})", values.is_issued),
    ("a Terraform token", ".atlasv1.", ".", r"\.atlasv1\.(?P<secret>[\w=-]{60,})", values.is_issued),
    ("a signed URL", "sig= signature=", "=", r"(?<=[?&-])(?i:sig|signature)=(?P<secret>[\w%+/=-]{40,})", values.is_key),
    (
        "a bearer token",
        "bearer",
        " ",
        r"(?i:bearer)[ \t]{1,8}+(?P<secret>[\w~+/-](?:[\w~+/=|-]|\.(?=\w)|(?!)){15,}+)",
        values.is_key,
    ),
    (
        "an authorization header",
        "authorization",
        ":=",
        rf"(?i:authorization(?:{_QUOTE})? ?[:=] ?(?:{_QUOTE})?(?:[a-z-]{{3,12}} )?)"
        r"(?P<secret>(?:[\w+/=-]|[.:](?=\w)|(?!)){12,}+)",
        values.is_key,
    ),
    (
        "a password in a URL",
        "://",
        "@",
        r"://(?P<user>[^\s:/@\[]{0,128}+):"
        r"""(?P<secret>[^\s/@"'`]{1,256}+(?:@[^\s/@"'`,]{1,64}+(?=@))?)@(?=[\w\[])""",
        values.is_login,
    ),
    (
        "a password",
        "curl",
        "-",
        rf"curl(?:\.exe)?{_OTHER_ARGUMENTS}(?:-[sSLkfiv]{{0,5}}[uU] ?|--(?:proxy-)?user[ =]){_LOGIN}",
        values.is_login,
    ),
    *(
        (
            "a password",
            programs,
            [flag[:2].rstrip("(")],  # how the flag starts
            rf"(?:(?<!\w)|(?<=\\n))(?:{programs.replace(' ', '|')})(?:\.exe)?{_OTHER_ARGUMENTS}{flag}{_ARGUMENT}",
            values.is_argument,
        )
        for programs, flag in _PASSWORD_FLAGS
    ),
    (
        "a password",
        "pass pwd",
        "-",
        rf"(?i:pass(?:word|wd|phrase)?|pwd)[ =]{_ARGUMENT}",
        values.is_flag_password,
    ),
    (
        "a password",
        "passw passphrase pwd",
        ":=",
        rf"(?i:(?:pass(?:word|wd|phrase)|pwd){_NUMBERED}){_ASSIGNED}",
        values.is_password,
    ),
    (
        "a password",
        "-u --user",
        [" -p "],
        rf"(?<!\S)(?:-u|--user(?:name)?) \S{{1,128}}+ -p {_ARGUMENT}",
        values.is_random_argument,
    ),
    ("a password", "-auth", ":", rf"-auth[ =]{_LOGIN}", values.is_login),
    ("a password", "_pass _pw", ":=", rf"(?i:_pass|_pw){_ASSIGNED}", values.is_pass),
    ("an API key", "key", ":=", rf"(?i:key{_NUMBERED}){_ASSIGNED}", values.is_named_key),
    ("a secret", "secret", ":=", rf"(?i:secret{_NUMBERED}){_ASSIGNED}", values.is_key),
    ("an access token", "token", ":=", rf"(?i:token{_NUMBERED}){_ASSIGNED}", values.is_token),
    ("an access token", "-token -api-key -secret", "-", rf"(?:-token|-api-key|-secret) {_ARGUMENT}", values.is_key),
)
