// The calls behind another portal, typed from openapi.yaml. `make check-typescript` compiles this file.
import createClient from "openapi-fetch";
import type { components, paths } from "./berth.js";

type Request = components["schemas"]["Request"];
type Problem = components["schemas"]["Problem"];

function must<T>({ data, error }: { data?: T; error?: Problem }): T {
  if (data === undefined) throw new Error(`${error?.code}: ${error?.detail}`);
  return data;
}

export function connect(baseUrl: string, token: string) {
  const api = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
  const pathOf = (request: Request) => ({ tenant: request.tenant, ref: request.id });

  return {
    async submit(tenant: string, template: string, duration: string): Promise<Request> {
      return must(await api.POST("/v1/tenants/{tenant}/requests", { params: { path: { tenant } }, body: { template, duration } }));
    },

    async awaitReady(request: Request): Promise<Request> {
      const params = { path: pathOf(request), query: { wait: "60s", until: "ACTIVE" } };
      return must(await api.GET("/v1/tenants/{tenant}/requests/{ref}", { params }));
    },

    async inbox(): Promise<Request[]> {
      return must(await api.GET("/v1/tenants/{tenant}/requests", { params: { path: { tenant: "-" }, query: { awaiting: "me" } } })).items;
    },

    mayApprove: (request: Request): boolean => request.allowedActions.includes("approve"),

    async approve(request: Request, comment: string): Promise<Request> {
      const body = { comment, revision: request.revision };
      return must(await api.POST("/v1/tenants/{tenant}/requests/{ref}/approve", { params: { path: pathOf(request) }, body }));
    },
  };
}
