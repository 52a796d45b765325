// Reads [[statements, [request, ...]], ...], and prints iam-simulate's answer to each request, in the same order.
import { json } from 'node:stream/consumers'
import { createValidatedPolicy, validateIdentityPolicy, validateResourcePolicy } from '@cloud-copilot/iam-policy'
import { runSimulation, runUnsafeSimulation } from '@cloud-copilot/iam-simulate'

const accountId = '123456789012'
const answers = []
for (const [Statement, requests] of await json(process.stdin)) {
  const document = { Version: '2012-10-17', Statement }
  const ofRole = createValidatedPolicy(document, validateIdentityPolicy)
  const ofResource = createValidatedPolicy(document, validateResourcePolicy)
  for (const { caller, action, resource, context } of requests) {
    const isService = caller === 'events.amazonaws.com' // It has no role: its target's policy admits it.
    const principal = isService ? caller : `arn:aws:iam::${accountId}:role/${caller}`
    const simulation = {
      identityPolicies: isService ? [] : [{ name: caller, policy: ofRole }],
      resourcePolicy: isService && Statement.length ? ofResource : undefined,
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      request: { principal, action, resource: { accountId, resource }, contextVariables: context },
    }
    const reply = await runSimulation(simulation, {})
    const results = reply.results ?? (reply.result ? [reply.result] : [])
    answers.push({
      // Where the request does not fit AWS's reference, the policy alone still gives a verdict.
      verdict: reply.overallResult ?? runUnsafeSimulation(simulation, {}),
      misfit: reply.errors?.message ?? null,
      // `*` is tried as each type of resource that the action has, and a key need only suit one.
      unsupportedKeys: Object.keys(context).filter(
        (key) => results.length && results.every((each) => each.ignoredContextKeys.includes(key))),
    })
  }
}
console.log(JSON.stringify(answers))
