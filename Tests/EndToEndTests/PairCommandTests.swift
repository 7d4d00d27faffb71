import FerryTestSupport
import Testing

struct PairCommandTests {
  @Test func aDeviceFoundByNamePairsWithAHiddenBackgroundServiceWhoseUserRunsPair() async throws {
    let lan = try LAN()
    let alice = try await TestDevice("alice", on: lan[1])
    let bob = try await TestDevice("bob", on: lan[2])
    let service = try await bob.serve(["run", "--hidden", "--accept", "trusted"])
    let sides = [try bob.start(["pair", "--json"]), try alice.start(["pair", "bob", "--json"])]
    var codes: [String?] = []
    for side in sides { codes.append(try await side.waitForEvent("pairing-code")["code"]) }
    #expect(codes[0]?.filter(\.isNumber).count == 6 && codes[0] == codes[1])
    for side in sides { try side.type("yes\n") }
    for side in sides { #expect(try await side.waitForExit().status == 0, "\(side.transcript)") }
    #expect(try await alice.run(["send", "--text", "hi", "--to", "bob"]).status == 0)
    #expect(try await service.waitForEvent("received")["peer"] == "alice")
  }
}
