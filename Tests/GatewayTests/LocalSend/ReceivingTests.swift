import FerryTestSupport
import Foundation
import Testing

struct ReceivingTests {
  let hello = Array("hello".utf8)
  let helloDigest = "2CF24DBA5FB0A30E26E83B2AC5B9E29E1B161E5C1FA7425E73043362938B9824"

  @Test func aChunkedFolderArrivesWithItsTimes() async throws {
    var desk = try await Receiver(["--localsend"])
    desk.localsend.identity = try await AppIdentity(key: "rsa:2048")
    var generator = SeededGenerator(seed: 6)
    let large = generator.bytes(3_000_000)
    let grant = try await desk.localsend.prepare([
      offered(
        "trip/a.txt", size: 5,
        ["sha256": helloDigest, "metadata": ["modified": "2020-01-01T01:00:00.5+01:00"]]),
      offered("trip/day/b.bin", size: large.count, ["id": "b", "sha256": NSNull(), "metadata": NSNull()]),
    ])
    #expect(try await desk.localsend("POST", grant.uploadPath("b"), body: large, chunked).status == 200)
    #expect(try desk.home.read("Inbox/trip/day/b.bin") == large)
    #expect(try await desk.localsend("POST", grant.uploadPath("a"), body: hello, chunked).status == 200)
    #expect(try desk.home.modificationTime("Inbox/trip/a.txt") == 1_577_836_800.5)
    let event = try await desk.process.waitForEvent("received")
    #expect(event["peerId"] == "localsend:\(desk.localsend.identity?.fingerprint ?? "")")
    #expect(try await desk.localsend("POST", grant.uploadPath("a"), body: hello).status == 403)
  }

  @Test func aMessageIsShownAndAnsweredWith204() async throws {
    let desk = try await Receiver(["--localsend", "--once"])
    let message = offered("x.txt", size: 6, ["fileType": "text/plain", "preview": "héllo"])
    #expect(try await desk.localsend.prepare([message]).status == 204)
    #expect(try await desk.process.waitForExit().events.last { $0.name == "received" }?["text"] == "héllo")
  }

  @Test func trustFollowsTheCertificateAndNotTheClaim() async throws {
    var desk = try await Receiver(["--localsend"], accept: "trusted")
    let phone = try await AppIdentity()
    let impostor = try await AppIdentity()
    #expect(
      try await desk.device.run(["trust", "localsend:\(phone.fingerprint.lowercased())", "--as", "phone"])
        .status == 0)
    for (identity, status) in [(nil, 403), (impostor, 403), (phone, 200)] {
      desk.localsend.identity = identity
      #expect(
        try await desk.localsend.prepare([offered("a", size: 1)], claiming: phone.fingerprint).status
          == status)
    }
  }

  @Test func aBadChecksumMayBeRetriedTwice() async throws {
    let desk = try await Receiver(["--localsend"])
    let file = offered("a", size: 5, ["sha256": helloDigest])
    var path = try await desk.localsend.prepare([file]).uploadPath()
    for _ in 0..<3 {
      #expect(try await desk.localsend("POST", path, body: Array("jello".utf8)).status == 422)
    }
    try await desk.process.waitForEvent("failed")
    #expect(try await desk.localsend("POST", path, body: hello).status == 403)
    try await desk.waitUntilInboxIsUntouched()

    path = try await desk.localsend.prepare([file]).uploadPath()
    #expect(try await desk.localsend("POST", path, body: Array("jello".utf8)).status == 422)
    #expect(try await desk.localsend("POST", path, body: hello).status == 200)
    #expect(try desk.home.read("Inbox/a") == hello)
  }

  @Test func badRequestsGetTheirStatusAndLeaveNothing() async throws {
    let desk = try await Receiver(["--localsend"], hosts: 3)
    let send = desk.localsend
    for files in [
      [], [offered("../a", size: 1)], [offered("/a", size: 1)], [offered("a", size: -1)],
      [offered("a", size: "1")],
    ] {
      #expect(try await send.prepare(files).status == 400)
    }
    #expect(
      try await send("POST", "/prepare-upload", body: [UInt8](repeating: 32, count: 17 << 20)).status == 413)
    #expect(
      try await send("POST", "/register", body: [UInt8](repeating: 32, count: 9000), chunked).status == 413)
    #expect(try await send("POST", "/register", body: hello).status == 400)
    #expect(try await send("GET", "/elsewhere").status == 404)

    for framing in [[], chunked] {
      let path = try await send.prepare([offered("a", size: 5)]).uploadPath()
      #expect(try await send("POST", "/upload?fileId=a", body: hello, framing).status == 400)
      #expect(try await send("POST", path + "x", body: hello, framing).status == 403)
      #expect(
        try await Client(host: desk.device.lan[3], base: send.base)("POST", path, body: hello).status == 403)
      #expect(try await send("POST", path, body: [1, 2], framing).status == 400)
      #expect(try await send("POST", path, body: hello + [0], framing).status == 413)
    }
    try await desk.waitUntilInboxIsUntouched()
  }

  @Test func threeWrongPINsLockOutThatAddressOnly() async throws {
    let desk = try await Receiver(["--localsend", "--localsend-pin", "4711"], hosts: 3)
    var statuses: [Int] = []
    for query in ["", "?pin=1", "?pin=4711", "?pin=1", "?pin=", "", "?pin=47110", "?pin=4711"] {
      statuses.append(try await desk.localsend.prepare([offered("a", size: 1)], query: query).status)
    }
    #expect(statuses == [401, 401, 200, 401, 401, 401, 401, 429])
    let other = Client(host: desk.device.lan[3], base: desk.localsend.base)
    #expect(try await other.prepare([offered("a", size: 1)], query: "?pin=4711").status == 200)
  }

  @Test func aSenderMayWithdrawByHangingUpOrByAsking() async throws {
    let desk = try await Receiver(["--localsend"], accept: "ask")
    let offer = String(decoding: try uploadRequest([offered("a", size: 1)]), as: UTF8.self)
    for round in 1...2 {
      let request = try desk.localsend.begin(
        "POST", "/prepare-upload", length: offer.utf8.count, sending: offer)
      try await desk.process.waitForEvent("offer", count: round)
      if round == 1 { try await request.kill() } else { try await desk.localsend("POST", "/cancel") }
      try await waitUntil("the offer to go") {
        try await desk.device.run(["status", "--json"]).output.contains(#""transfers":[]"#)
      }
      if round == 2 { try await request.waitForText("HTTP/1.1 403") }
    }
  }

  @Test func cancellingFromEitherSideDiscardsTheFile() async throws {
    var desk = try await Receiver(["--localsend"])
    let phone = try await StrictReceiver(on: desk.device.lan[2], for: desk.device)
    desk.localsend.identity = phone.identity
    for round in 1...2 {
      let grant = try await desk.localsend.prepare([offered("a", size: 5)])
      let upload = try desk.localsend.begin("POST", grant.uploadPath(), length: 5, sending: "hel")
      try await desk.process.waitForEvent("started", count: round)
      if round == 1 {
        try await desk.localsend("POST", "/cancel?sessionId=\(grant.session)")
      } else {
        #expect(try await desk.device.run(["cancel"]).status == 0)
        try await phone.process.waitForEvent("request") {
          $0["route"] == "cancel" && $0["sessionId"] == grant.session
        }
      }
      try await desk.process.waitForEvent("cancelled", count: round)
      try upload.type("lo")
      try await upload.waitForText("HTTP/1.1 403")
      try await desk.waitUntilInboxIsUntouched()
    }
  }

  @Test func itAnswersAnnouncementsAndScans() async throws {
    let desk = try await Receiver(["--localsend"])
    try await desk.device.host.waitUntilInLocalSendGroup()
    let phone = try await StrictReceiver(on: desk.device.lan[2], for: desk.device)
    try await phone.process.waitForEvent("registered")
    let info = try await Client(host: desk.device.lan[2], base: "https://10.77.0.1:53317/api/localsend/v1")(
      "GET", "/info"
    ).json
    let digest = try await desk.device.host.shell(
      "openssl x509 -in \(desk.home["state/localsend.pem"]) -outform DER | sha256sum")
    #expect(info["fingerprint"] as? String == digest.prefix(64).uppercased())
    #expect(info["alias"] as? String == "desk" && info["version"] as? String == "2.2")
    #expect(try await desk.device.host.shell("stat -c %a \(desk.home["state/localsend.pem"])") == "600\n")
  }
}
