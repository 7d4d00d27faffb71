import FerryTestSupport
import Foundation
import Testing

/// How the service gets on with the machine around it.
@Suite struct SystemTests {
  let alice: TestDevice
  let bob: TestDevice

  init() async throws { (alice, bob) = try await TestDevice.trustingPair() }

  @Test(arguments: ["23779", "0"])
  func aServiceWaitsForItsInterfaceAndIsThenFound(port: String) async throws {
    let service = try await bob.serve(["run", "--interface", "usb0", "--port", port])
    let warning = try await service.waitForEvent("warning")
    #expect(warning["message"]?.contains("no network interface \"usb0\"") == true)
    #expect(warning["message"]?.contains("eth0") == true)

    try await bob.host.shell("ip link set eth0 down; ip link set eth0 name usb0 up")
    try await alice.succeed(script: "echo a >a; ferry send a --to bob")
    #expect(try bob.home.text("Inbox/a") == "a\n")
  }

  @Test func aMissingInterfaceDoesNotHoldUpTheOthers() async throws {
    let service = try await bob.serve(["run", "--interface", "usb0", "--interface", "eth0"])
    try await alice.succeed(script: "echo a >a; ferry send a --to bob")
    #expect(service.events.filter { $0.name == "warning" }.count == 1)
  }

  @Test func aHookThatOutlivesTheServiceKeepsItsOwnList() async throws {
    // It must let go of the service's standard error.
    let hook = """
      exec >/dev/null 2>&1; cd '\(bob.home.path)'; name=$(basename "$FERRY_PATH"); touch started-$name
      while [ -e hold ]; do sleep 0.05; done; cp "$FERRY_FILES" list-$name
      """
    try bob.home.write("hold", "")
    var services: [TestProcess] = []
    for name in ["a", "b"] {
      services.last?.signal(SIGTERM)
      try await services.last?.waitForExit()
      services.append(try await bob.serve(["receive", "--on-receive", hook]))
      try await alice.succeed(script: "echo >\(name); ferry send \(name) --to \(bob.target)")
      try await waitUntil("the hook for \(name)") { bob.home.exists("started-\(name)") }
    }
    try await bob.succeed(script: "rm hold")
    for name in ["a", "b"] {
      try await waitUntil("the list of \(name)") {
        (try? bob.home.text("list-\(name)")) == bob.home["Inbox/\(name)\0"]
      }
    }
    try await bob.waitUntilAServiceRemovesTheHooksLists()
  }

  @Test func stateThatOtherMachinesMayShareGetsAWarning() async throws {
    let local = try await bob.serve(["receive"]).kill(SIGTERM)
    #expect(!local.events.contains { $0.name == "warning" })

    let state = bob.home["state"]
    try TestProcess.complete(["sh", "-ec", "bindfs --no-allow-other '\(state)' '\(state)' >/dev/null 2>&1"])
    defer { _ = try? TestProcess.complete(["umount", "--lazy", state]) }
    let words = "\(state) is on a network or FUSE file system"
    let service = try await bob.serve(["receive"])
    try await service.waitForEvent("warning") { $0["message"]?.hasPrefix(words) == true }
    try await service.kill(SIGTERM)
    let findings = try await bob.run(["doctor", "--json"]).events.filter { $0["check"] == "storage" }
    #expect(
      findings.map { $0["verdict"] } == ["ok", "note"] && findings.last?["summary"]?.hasPrefix(words) == true)
  }
}
