import FerryTestSupport
import Foundation
import Testing

/// The class in docs/guide/sending.md, and the family's server in docs/guide/desktop.md.
@Suite(.serialized) struct RecipeTests {
  @Test func aTeacherHandsOutASheetAndGetsOneHomeworkFromEachPupil() async throws {
    let teacher = try await TestDevice("teacher", on: LAN(hosts: 5)[1])
    var pupils: [TestDevice] = []
    for (host, name) in zip(2..., ["ann", "ben", "cy", "dee"]) {
      pupils.append(try await teacher.newFriend(name, onHost: host))
    }
    try await teacher.succeed("group", "class", "ann", "ben", "cy", "dee")
    try await teacher.succeed("device", "class", "--max-size", "50MB")
    var services = [try await teacher.serve(["run", "--by-sender"])]
    for pupil in pupils.dropLast() { services.append(try await pupil.serve()) }
    try teacher.home.write("Outbox/@class/sheet.pdf", "questions")
    try await services[0].waitForEvent("delivered", count: 3)
    try await teacher.waitForOutboxRow("@class/sheet.pdf", "dee")
    services.append(try await pupils[3].serve())
    try await teacher.waitUntilSent("sheet.pdf")

    let answers = ["42", "42", "41", "42"]
    for (pupil, answer) in zip(pupils, answers) {
      #expect(try pupil.home.text("Inbox/sheet.pdf") == "questions")
      try pupil.home.write("Outbox/homework.txt", answer)
    }
    try await services[0].waitForEvent("received", count: 4)
    #expect(teacher.home.list("Inbox") == pupils.map(\.name))
    for (pupil, answer) in zip(pupils, answers) {
      #expect(teacher.home.list("Inbox/\(pupil.name)") == ["homework.txt"])
      #expect(try teacher.home.text("Inbox/\(pupil.name)/homework.txt") == answer)
    }
  }

  @Test func aFamilyServerKeepsPhotosApartAndItsDiskFromFilling() async throws {
    let server = try await TestDevice("server", on: LAN(hosts: 4)[1])
    let disk = try Scratch(capacity: 8 << 20)
    func configure(keepFree: String) throws {
      try server.home.write(
        "config.json",
        "{inbox: '\(disk["in"])', accept: 'trusted', by-sender: true, keep-free: '\(keepFree)', keep-sent: '0.3 s'}"
      )
    }
    try configure(keepFree: "6 MB")
    var family: [TestDevice] = []
    for (host, name) in zip(2..., ["mum", "dad", "kid"]) {
      family.append(try await server.newFriend(name, onHost: host))
    }
    let services = [try await server.serve(), try await family[0].serve()]
    try await server.succeed("device", "dad", "--inbox", disk["dad"])
    try await server.succeed("device", "kid", "--max-size", "1MB")
    for member in family {
      try member.home.write("Photos/1.jpg", member.name)
      try await member.succeed("send", member.home["Photos"], "--to", "server")
    }
    #expect(
      try ["in/mum", "dad", "in/kid"].map { try disk.text("\($0)/Photos/1.jpg") } == ["mum", "dad", "kid"])

    let film = try family[0].home.write("film", randomBytes: 4_000_000)
    #expect(try await family[2].run(["send", film, "--to", "server"]).status == 4)
    let send = try family[0].start(["send", film, "--to", "server"])
    try await send.waitForText("must keep 6")
    try configure(keepFree: "1 MB")
    #expect(try await server.succeed("reload").output == "Now in force: keep-free = 1000000.\n")
    #expect(try await send.waitForExit().status == 0)
    #expect(try await differences(between: film, and: disk["in/mum/film"]) == "")

    try server.home.write("Outbox/@mum/scan.pdf", "scan")
    try await services[0].waitForEvent("notice") { $0["message"]?.contains("Removed 1 item") == true }
    #expect(server.home.list("Sent") == [] && family[0].home.list("Inbox") == ["scan.pdf"])
  }
}
