exports.id=623,exports.ids=[623],exports.modules={2111:(function(g){function h(n){let e=n.length-1,o=n[e];for(;o===" "||o==="	";)o=n[--e];return n.substring(0,e+1)}function s(n){return n.split(`
`).map(m=>h(m)).join(`
`)}g.exports=function(n,e){if(e=e||{},n==null)return n;var o=e.width||50,m=typeof e.indent=="string"?e.indent:"  ",v=e.newline||`
`+m,w=typeof e.escape=="function"?e.escape:f,y=".{1,"+o+"}";e.cut!==!0&&(y+="([\\s\u200B]+|$)|[^\\s\u200B]+?([\\s\u200B]+|$)");var E=new RegExp(y,"g"),d=n.match(E)||[],p=m+d.map(function(c){return c.slice(-1)===`
`&&(c=c.slice(0,c.length-1)),w(c)}).join(v);return e.trim===!0&&(p=s(p)),p};function f(n){return n}}),3623:(function(g,h,s){"use strict";s.r(h),s.d(h,{helpText:()=>A});var f=s(2111),n=s.n(f),e=s(8566),o=s(913),m=s(398);const v=100,w=`kapply deploys Kubernetes manifests. It shows what will change, applies exactly that, deletes what
left the manifests, waits until the application works, and says why when it does not.

Usage: kapply COMMAND [MANIFESTS...] --inventory NAME [FLAGS]

The inventory is a ConfigMap in which kapply records what a deploy owns. Use one name for each
application, and the same name and namespace every time.`,y=`Examples:
  # See what would change, then deploy it
  kapply plan deploy/ --inventory shop -n shop --create-namespace
  kapply apply deploy/ --inventory shop -n shop --create-namespace

  # Apply a reviewed plan and no other
  kapply plan deploy/ --inventory shop -n shop --json > plan.json
  kapply apply deploy/ --inventory shop -n shop --expect-plan plan.json --yes

  # Deploy a chart with a new image, and go back if it does not come up
  kapply apply chart/ --inventory shop --helm-values prod.yaml --images acme/api:1.2 --rollback

  # Fill \${var.host} in manifests that come from standard input
  kapply plan - --inventory shop --vars host=shop.example.com < app.yaml

  # Check manifests with no cluster and no credentials
  kapply plan deploy/ --inventory shop --cluster ephemeral

  # Look for drift, or remove everything, its volumes too
  kapply status deploy/ --inventory shop -n shop
  kapply destroy --inventory shop -n shop --allow-delete PersistentVolumeClaim`,E=`Repeat a flag marked "..." for more entries. A switch is turned off by --no-NAME or --NAME=false.
A DURATION is 90s, 5m or 1h30m; a timeout of 0 is no limit. A SELECTOR is Kind, Kind/name or
Kind/namespace/name. The exit status is 0 only when the run succeeded.
Messages name a flag as the action does: "set allow-empty: true" means --allow-empty.`;function d(t,l,r=34){const a=" ".repeat(r),i=l.map(([O,u])=>{const M=n()(u.replaceAll("`",""),{width:v-r-1,indent:a,trim:!0});return`  ${O} `.padEnd(r)+M.trimStart()});return[`${t}:`,...i].join(`
`)}function p({name:t,short:l}){return`${l?`-${l}, `:""}--${t}`}function c(t){const{placeholder:l,choices:r}=t.type,[a]=t.description.split(/(?<=\.) /);if(!l){const u=t.default==="true";return[u?`--[no-]${t.name}`:p(t),`${a}${u?" On by default.":""}`]}const i=t.default||t.unset,O=[a,r&&`Takes ${r.join(", ")}.`,i&&`Default: ${i}.`];return[`${p(t)} ${l}`,O.filter(Boolean).join(" ")]}function A(){const t=Object.entries(e.Lo).map(([a,{description:i}])=>[a,i]),l=o.Xj.map(a=>[p(a),a.description]),r=(0,m.
Z)(o.nh.filter(({key:a})=>a!=="command"));return[w,d("Commands",t,16),y,...r.map(([a,i])=>d(a,i.map(c))),d("Command line",l),E].join(`

`)}})};
