import FerryTestSupport
import Testing

/// What a command that does not receive from LocalSend tells the network.
struct LookingAroundTests {
  let desk: TestDevice
  /// Prints each announcement that reaches host 2.
  let listener: TestProcess

  init() async throws {
    desk = try await TestDevice("desk", on: LAN()[1])
    listener = try desk.lan[2].start([
      "python3", "-uc",
      """
      import json, socket
      ear = socket.socket(type=socket.SOCK_DGRAM)
      ear.bind(("224.0.0.167", 53317))
      group = socket.inet_aton("224.0.0.167") + socket.inet_aton("10.77.0.2")
      ear.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
      print('{"event": "ready"}')
      while True:
          print(json.dumps({"event": "heard", **json.loads(ear.recv(9000))}))
      """,
    ])
    try await listener.waitForEvent("ready")
  }

  private func announcement(otherThan known: [String?]) async throws -> JSONEvent {
    try await listener.waitForEvent("heard") {
      $0["alias"] != "Strict Phone" && !known.contains($0["fingerprint"])
    }
  }

  @Test func peersAndThePickerShowNothingThatLasts() async throws {
    var seen: [String?] = []
    for command in [["peers", "--json", "--wait", "80"], ["send", "--text", "a"]] {
      let process = try desk.start(command, options: .init(terminalColumns: 200))
      let heard = try await announcement(otherThan: seen)
      let fingerprint = try #require(heard["fingerprint"])
      seen.append(fingerprint)
      #expect(try await desk.localSendFingerprint() != fingerprint)

      let port = try #require(heard.number("port"))
      let served = try await desk.lan[2].shell(
        "openssl s_client -connect 10.77.0.1:\(port) </dev/null | openssl x509 -outform DER | sha256sum")
      #expect(served.prefix(64).uppercased() == fingerprint)
      let info = try await Client(host: desk.lan[2], base: "https://10.77.0.1:\(port)")(
        "GET", "/api/localsend/v2/info")
      #expect(heard["alias"] == "Ferry" && info.json["alias"] as? String == "Ferry")
      #expect(info.json["fingerprint"] as? String == fingerprint)

      let phone = try await StrictReceiver(on: desk.lan[2], for: desk)
      try await process.waitForText("Strict Phone")
      #expect(Set(phone.events.compactMap { $0["client"] }) == [fingerprint])
      try await phone.process.kill()
      try await process.kill()
    }
  }

  @Test func anotherNetworkSeesAnotherFingerprint() async throws {
    let process = try desk.start(["peers", "--json", "--wait", "80"])
    let first = try await announcement(otherThan: [])
    try await desk.host.shell("ip address add 10.77.5.1/24 dev eth0")
    let second = try await announcement(otherThan: [first["fingerprint"]])
    #expect(try await desk.localSendFingerprint() != second["fingerprint"])
    let phone = try await StrictReceiver(on: desk.lan[2], for: desk)
    try await process.waitForEvent("peer-found") { $0["id"] == "localsend:\(phone.identity.fingerprint)" }
  }

  @Test func aReceiverOfTheSameHomeIsNotListedAndAnnouncesItselfAgain() async throws {
    let receiver = try await desk.serve(["receive", "--localsend"])
    try await listener.waitForEvent("heard", count: 3) { $0["alias"] == "desk" }
    let peers = try desk.start(["peers", "--json", "--wait", "80"])
    try await listener.waitForEvent("heard", count: 6) { $0["alias"] == "desk" }
    let phone = try await StrictReceiver(on: desk.lan[2], for: desk)
    try await peers.waitForEvent("peer-found") { $0["id"] == "localsend:\(phone.identity.fingerprint)" }
    #expect(peers.events.filter { $0.name == "peer-found" }.count == 1)
    withExtendedLifetime(receiver) {}
  }
}

extension TestDevice {
  /// That of the stored certificate.
  func localSendFingerprint() async throws -> String {
    let sum = try await host.shell("openssl x509 -in \(home["state/localsend.pem"]) -outform DER | sha256sum")
    return sum.prefix(64).uppercased()
  }
}
